# Perl leaves a failed eval by longjmp, which here crosses sort blocks and tied variables too.
package Fragile { sub TIESCALAR { bless [] } sub FETCH { die "fetch\n" } }
tie my $fragile, 'Fragile';

sub parse {
    my ($depth) = @_;
    die { depth => $depth } if $depth == 0;
    eval { parse($depth - 1); 1 } or $depth % 2 and die $@;
}

my $caught = 0;
for my $round (1 .. 40) {
    eval { parse($round % 6) };
    eval { my @sorted = sort { $a == 3 || $b == 3 ? die "sort\n" : $a <=> $b } 5, 1, 3, 2 };
    eval { my $copy = $fragile } or $caught++;
    eval "1 +" or $caught++;
}
exit($caught != 80);
