# Builds a large hash and one long string, and checks both in a forked child.
use strict;
use warnings;
use Digest::SHA qw(sha256_hex);

my %lines = map { ("key $_" => "value $_ " x ($_ % 16)) } 1 .. 80_000;
my $text = '';
$text .= $lines{$_} for sort keys %lines;
defined(my $child = fork) or die "fork: $!";
if ($child == 0) {
    print sha256_hex($text), "\n";
    exit;
}
waitpid $child, 0;
exit($? != 0);
