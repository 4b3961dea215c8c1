<?php
// Fills one large array with a million small ones, then adds up a column.
$rows = [];
for ($id = 0; $id < 1000000; $id++) {
    $rows[] = [$id, $id % 97, "row $id"];
}
$total = 0;
foreach ($rows as $row) {
    $total += $row[1];
}
echo $total, "\n";
