# Builds Lua's library, 29 small C files, from $(SOURCE) in the current folder.
VPATH = $(SOURCE)
CC = gcc
CFLAGS = -O2 -DLUA_USE_POSIX
OBJECTS = $(sort $(patsubst $(SOURCE)/%.c,%.o,$(wildcard $(SOURCE)/*.c)))

liblua.a: $(OBJECTS)
	$(AR) rcsD $@ $^
