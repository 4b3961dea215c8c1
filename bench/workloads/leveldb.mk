# Builds 12 C++ files of LevelDB, its tables and its log, from $(SOURCE) in the current folder.
VPATH = $(SOURCE)/table:$(SOURCE)/db
CXXFLAGS = -std=c++11 -O2 -DLEVELDB_PLATFORM_POSIX -DLEVELDB_IS_BIG_ENDIAN=0 -I$(SOURCE) -I$(SOURCE)/include
OBJECTS = block.o block_builder.o filter_block.o format.o iterator.o merger.o table.o table_builder.o \
    two_level_iterator.o log_reader.o log_writer.o memtable.o

libleveldb.a: $(OBJECTS)
	$(AR) rcsD $@ $^
