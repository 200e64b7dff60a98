# Where the JDK and its jni.h are, for build.mk here and for the linters.

JAVA_HOME ?= $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))
JNI_FLAGS = -isystem '$(JAVA_HOME)/include' -isystem '$(JAVA_HOME)/include/linux'
