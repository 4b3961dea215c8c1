# Builds zlib from $(SOURCE) in the current folder.
VPATH = $(SOURCE)
CFLAGS = -O0 -DHAVE_UNISTD_H
OBJECTS = $(notdir $(patsubst %.c,%.o,$(wildcard $(SOURCE)/*.c)))

libz.a: $(OBJECTS)
	$(AR) rcsD $@ $^
