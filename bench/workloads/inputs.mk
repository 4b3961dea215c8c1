# Makes the workloads' inputs in the current folder. $(HERE) is the folder of this file.
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
VPATH = $(HERE)
CFLAGS = -O2 -Wall -Wextra -Werror -fno-builtin
.DELETE_ON_ERROR:

# The crates carry the sources of LevelDB, SQLite, zlib and Lua.
vendor: fetch.sh crates.txt
	sh $^ $@

Graph.class: Graph.java
	javac -d . $<

templates.o: templates.cpp
	g++ -std=c++17 -g -c $< -o $@

lines.txt: inputs.mk
	awk 'BEGIN { for (n = 0; n < 700000; n++) { x = (x * 16807 + 1) % 2147483647; print x, "line", n } }' >$@

short.txt: lines.txt
	head -c 600000 $< >$@

database: postgres.sh
	rm -rf $@
	sh $< create $(CURDIR)/$@ >$@.log 2>&1 || { cat $@.log >&2 && exit 1; }
	touch $@
