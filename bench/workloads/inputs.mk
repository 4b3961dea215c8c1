# Makes the workloads' inputs in the current folder. $(HERE) is the folder of this file.
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
VPATH = $(HERE)
CFLAGS = -O2 -Wall -Wextra -Werror -fno-builtin
.DELETE_ON_ERROR:

# Two crates carry the C sources of SQLite and zlib.
vendor:
	mkdir -p fetch
	printf '%s\n' '[workspace]' '[package]' 'name = "fetch"' 'edition = "2021"' '[lib]' 'path = "lib.rs"' \
	    '[dependencies]' 'libsqlite3-sys = "=0.30.1"' 'libz-sys = "=1.1.20"' >fetch/Cargo.toml
	cargo vendor --quiet --respect-source-config --manifest-path fetch/Cargo.toml fetch/vendor >/dev/null
	mv fetch/vendor $@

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
