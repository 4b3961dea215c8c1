<?php
// Fills one large array with a million small ones.
$rows = [];
for ($id = 0; $id < 1000000; $id++) {
    $rows[] = [$id, $id % 97, "row $id"];
}
echo count($rows), "\n";
