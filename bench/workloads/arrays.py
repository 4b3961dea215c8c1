"""Shuffles, sorts, bins and transposes large arrays with numpy."""

import numpy

SIDE = 3400
PASSES = 2

generator = numpy.random.default_rng(1)
values = generator.random(SIDE * SIDE)
for _ in range(PASSES):
    picked = values[generator.integers(0, values.size, values.size)]
    counts = numpy.bincount((picked * values.size).astype(numpy.int64))
    grid = numpy.sort(picked.reshape(SIDE, SIDE), axis=0)
    print(counts.max(), (grid.T * values.reshape(SIDE, SIDE)).cumsum(axis=0).sum())
