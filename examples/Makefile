# A small C++ project for scripts/demo to build. From another folder: make -f path/to/examples/Makefile
VPATH := $(dir $(lastword $(MAKEFILE_LIST)))
CXXFLAGS = -std=c++11 -O2
OBJECTS = main.o parse.o stock.o rank.o money.o report.o

inventory: $(OBJECTS)
	$(CXX) $^ -o $@

$(OBJECTS): inventory.h
