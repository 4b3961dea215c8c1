# Builds the core of zlib from $(SOURCE) in the current folder.
VPATH = $(SOURCE)
CFLAGS = -O0 -DHAVE_UNISTD_H
OBJECTS = adler32.o compress.o crc32.o deflate.o inffast.o inflate.o inftrees.o trees.o uncompr.o zutil.o

libz.a: $(OBJECTS)
	$(AR) rcsD $@ $^
