# Builds tvm.jar and libtvm_java.so under $(OUT), for this machine. `make java` runs this file from
# the top of the checkout, once it has built $(RUNTIME). CMakeLists.txt builds for Android.
#
#   JAVA_HOME   the JDK; by default that of the javac on the PATH

OUT ?= build/java
RUNTIME ?= build/runtime-none/libtvm_runtime.a
CFLAGS ?= -O2
include rocks/java/jdk.mk
$(if $(JAVA_HOME),,$(error there is no javac: install default-jdk-headless, or set JAVA_HOME))

all: $(OUT)/tvm.jar $(OUT)/libtvm_java.so
	@:

# Java 8 is what Android takes with no more settings. Later JDKs warn that it is old.
$(OUT)/tvm.jar: $(wildcard rocks/java/src/tvm/runtime/*.java)
	rm -rf $(OUT)/classes
	'$(JAVA_HOME)/bin/javac' --release 8 -Xlint:all,-options -d $(OUT)/classes $^
	'$(JAVA_HOME)/bin/jar' cf $@ -C $(OUT)/classes .

# nodelete: a JVM may unload the library while the runtime's workers are still in it.
$(OUT)/libtvm_java.so: $(wildcard rocks/java/jni/*) $(RUNTIME)
	@mkdir -p $(@D)
	$(CC) -std=c11 -Wall -Wextra -Icsrc/include $(JNI_FLAGS) -fPIC -fvisibility=hidden $(CPPFLAGS) \
		$(CFLAGS) -shared -Wl,--exclude-libs,ALL,--gc-sections,-z,nodelete,-z,defs $(LDFLAGS) \
		$(filter-out %.h,$^) -pthread -ldl -lm -o $@

.DELETE_ON_ERROR:
.PHONY: all
