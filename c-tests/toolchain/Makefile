# The inner make and -flto=jobserver each warn if the jobserver's descriptors do not reach them.
CFLAGS = -O1 -flto -frandom-seed=$@
CXXFLAGS = $(CFLAGS)

outer:
	$(MAKE) program

program: main.o words.o
	+$(CXX) -O1 -flto=jobserver -flto-partition=max $^ -o $@
