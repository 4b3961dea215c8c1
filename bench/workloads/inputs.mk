# Makes the workloads' inputs in the current folder. $(HERE) is the folder of this file.
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
VPATH = $(HERE)
CFLAGS = -O2 -Wall -Wextra -Werror -fno-builtin -pthread
CXXFLAGS = -O2 -Wall -Wextra -Werror
LLVM_ARCHIVES = $(sort $(wildcard /usr/lib/llvm-14/lib/libLLVM*.a))
# Without these back ends, GNU ld takes a few seconds.
BACK_ENDS = AArch64 AMDGPU ARM Hexagon Mips PowerPC RISCV
LEFT_OUT = $(foreach name,$(BACK_ENDS),$(wildcard /usr/lib/llvm-14/lib/libLLVM$(name)*.a))
RUST_CRATES = anyhow arrayvec base64 bitflags itoa log memchr ryu semver smallvec
.DELETE_ON_ERROR:

# Beside the Rust crates, these carry the sources of LevelDB and Lua.
vendor: fetch.sh crates.txt
	sh $^ $@

rust-project: rust-project.sh vendor
	sh $< $@ $(RUST_CRATES)

lua-lto: vendor
	rm -rf $@ && mkdir $@
	$(MAKE) -C $@ -f $(HERE)lua.mk SOURCE=$(CURDIR)/vendor/lua-src/lua-5.1.5 CC='gcc -flto -fPIC' AR=gcc-ar

llvm-archives.txt: inputs.mk
	test -n '$(LLVM_ARCHIVES)'
	printf '%s\n' $(filter-out $(LEFT_OUT),$(LLVM_ARCHIVES)) >$@

archives.bin: llvm-archives.txt
	cat $(LLVM_ARCHIVES) /usr/lib/llvm-14/lib/libLLVM-14.so >$@

Graph.class: Graph.java
	javac -d . $<

solver: solver.f90
	gfortran -O2 -Wall -Wextra -Werror $< -o $@

# No preload reaches a static program, so the shim does not see its filter being installed.
container: LDFLAGS = -static

lines.txt: inputs.mk
	awk 'BEGIN { for (n = 0; n < 2800000; n++) { x = (x * 16807 + 1) % 2147483647; printf "%d line %060d\n", x, n } }' >$@

short.txt: lines.txt
	head -n 60000 $< | cut -d ' ' -f 1 >$@

formula.cnf: formula.awk
	awk -f $< >$@

database: postgres.sh
	rm -rf $@
	sh $< create $(CURDIR)/$@ >$@.log 2>&1 || { cat $@.log >&2 && exit 1; }
	touch $@
