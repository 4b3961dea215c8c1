# Fills a hash with small records, then reads them back in the hash's own order.
use strict;
use warnings;

my %stock;
$stock{"item$_"} = { shelf => $_ % 97, label => "label of item $_" } for 1 .. 120_000;
my $total = 0;
$total += $_->{shelf} + length $_->{label} for values %stock;
print "$total\n";
