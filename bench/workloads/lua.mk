# Builds Lua's library, 29 small C files, from $(SOURCE) in the current folder.
VPATH = $(SOURCE)
CC = gcc
CFLAGS = -O2 -DLUA_USE_POSIX
OBJECTS = $(sort $(patsubst $(SOURCE)/%.c,%.o,$(wildcard $(SOURCE)/*.c)))

liblua.a: $(OBJECTS)
	$(AR) rcsD $@ $^

# $(LINKER) is bfd, lld or mold. mold's worker would outlive it, and its time would not be counted.
FLAGS_mold = -Wl,--no-fork
liblua.so: CFLAGS += -fPIC
liblua.so: $(OBJECTS)
	$(CC) -shared -fuse-ld=$(LINKER) $(FLAGS_$(LINKER)) $^ -lm -o $@
