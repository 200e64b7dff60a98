import com.sun.management.ThreadMXBean;
import java.io.File;
import java.io.FileInputStream;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import tvm.runtime.*;

/** The Java package, used from outside on the files of exports.lua. Each public method is a check. */
public final class Checks {
    private static final Class<?> WRONG = IllegalArgumentException.class;
    private static final Class<?> REFUSED = TvmException.class;

    private static byte[] read(String path) throws Exception {
        return Files.readAllBytes(Paths.get(path));
    }

    private static float[] floats(ByteBuffer bytes) {
        float[] floats = new float[bytes.remaining() / 4];
        bytes.order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().get(floats);
        return floats;
    }

    private static float[] firstOf(String path, int count) throws Exception {
        return floats(ByteBuffer.wrap(read(path), 0, 4 * count));
    }

    private static Tensor list(float... elements) {
        return Tensor.of(elements, elements.length);
    }

    private static Tensor flags(boolean... elements) {
        return Tensor.of(elements, elements.length);
    }

    private static Tensor[] just(Tensor tensor) {
        return new Tensor[] {tensor};
    }

    private static void same(Object expected, Object got) {
        if (Objects.deepEquals(expected, got)) return;
        throw new AssertionError(Arrays.deepToString(new Object[] {expected, got}));
    }

    private static void near(float[] expected, float[] got) {
        same(expected.length, got.length);
        for (int i = 0; i < got.length; i++) same(true, Math.abs(expected[i] - got[i]) < 1e-5);
    }

    private static void gives(Model model, Tensor input, float... expected) {
        same(expected, model.run(input)[0].floats());
    }

    private static void fails(Class<?> kind, String cause, Runnable action) {
        try {
            action.run();
        } catch (RuntimeException failure) {
            if (failure.getClass() == kind && ("" + failure.getMessage()).contains(cause)) return;
            throw failure;
        }
        throw new AssertionError("no failure: " + cause);
    }

    private static long loadedCount() throws Exception {
        List<String> maps = Files.readAllLines(Paths.get("/proc/self/maps"));
        return maps.stream().filter(map -> map.matches(".* r-xp .*tvm-kernels.*")).count();
    }

    public static void readsDigitsFromArraysAndBuffers() throws Exception {
        try (Model model = Model.load("digits.so")) {
            for (int batch : new int[] {1, 10, 0, 7}) {
                float[] pixels = firstOf("pixels.f32", batch * 256);
                float[] expected = firstOf("probabilities.f32", batch * 10);
                Tensor made = model.run(Tensor.of(pixels, batch, 256))[0];
                same(new long[] {batch, 10}, made.shape());
                near(expected, made.floats());

                Tensor input = Tensor.allocate(DType.FLOAT32, batch, 256);
                input.buffer().asFloatBuffer().put(pixels);
                float[] array = new float[batch * 10];
                model.run(just(input), just(Tensor.of(array, batch, 10)));
                near(expected, array);

                ByteBuffer buffer = Tensor.allocate(DType.FLOAT32, batch * 10 + 1).buffer();
                buffer.putFloat(-1);
                model.run(just(input), just(Tensor.wrap(buffer, DType.FLOAT32, batch, 10)));
                near(expected, floats(buffer));
                same(-1f, buffer.getFloat(0));
            }
        }
    }

    public static void describesInputsAndOutputs() {
        try (Model digits = Model.load("digits.so"); Model scaled = Model.load("scaled.so");
             Model where = Model.load("where.so")) {
            same("[pixels: float32 [batch, 256]]", digits.inputs().toString());
            same(new long[] {-1, 10}, digits.outputs().get(0).shape());
            same(0.25, scaled.inputs().get(0).scale);
            same(-3L, scaled.inputs().get(0).zeroPoint);
            same("größe𝑥", where.inputs().get(0).name);
            same(true, where.outputs().get(0).isSizedByRun);
        }
    }

    public static void passesEveryDtype() {
        Tensor bytes = Tensor.of(new byte[] {-1, 2}, 2), ints = Tensor.of(new int[] {-1, 2}, 2);
        Tensor shorts = Tensor.of(new short[] {0x3c00, 0x4000}, 2);
        Tensor longs = Tensor.of(new long[] {-1, 2}, 2);
        try (Model model = Model.load("reverse.so")) {
            Tensor[] got = model.run(bytes, shorts, ints, longs, bytes.as(DType.UINT8),
                shorts.as(DType.UINT16), ints.as(DType.UINT32), longs.as(DType.UINT64),
                shorts.as(DType.FLOAT16), list(1, 2), Tensor.of(new double[] {0.1, 2}, 2),
                shorts.as(DType.BFLOAT16), flags(true, false));
            for (int i = 0; i < got.length; i++) {
                same(model.inputs().get(i).name, got[i].dtype().toString());
            }
            for (int i : new int[] {0, 4}) same(new byte[] {2, -1}, got[i].bytes());
            for (int i : new int[] {1, 5, 8, 11}) same(new short[] {0x4000, 0x3c00}, got[i].shorts());
            for (int i : new int[] {2, 6}) same(new int[] {2, -1}, got[i].ints());
            for (int i : new int[] {3, 7}) same(new long[] {2, -1}, got[i].longs());
            same(new float[] {2, 1}, got[9].floats());
            same(new double[] {2, 0.1}, got[10].doubles());
            same(new boolean[] {false, true}, got[12].booleans());
        }
    }

    public static void keepsSavesAndForgetsState() throws Exception {
        try (Model model = Model.load("ordner ü 𝑥/summe.so"); Model noise = Model.load("noise.so")) {
            gives(model, list(1, 2), 2, 4);
            byte[] saved = model.getState();
            gives(model, list(1, 2), 4, 8);
            try (Model copy = model.copy()) {
                gives(copy, list(1, 2), 2, 4);
            }
            model.setState(saved);
            fails(REFUSED, "damaged", () -> model.setState(Arrays.copyOf(saved, saved.length - 1)));
            fails(REFUSED, "not what get_state gave", () -> model.setState(new byte[0]));
            gives(model, list(1, 2), 4, 8);
            model.setState(read("lua.state"));
            gives(model, list(1, 2), 22, 44);
            model.reset();
            gives(model, list(5), 10);

            noise.seed(7);
            float[] first = noise.run(list(0, 0, 0, 0))[0].floats();
            noise.seed(7);
            gives(noise, list(0, 0, 0, 0), first);
            same(false, Arrays.equals(first, noise.run(list(0, 0, 0, 0))[0].floats()));
        }
    }

    public static void givesOutputsThatAreSizedByTheRun() {
        try (Model where = Model.load("where.so"); Model range = Model.load("range.so")) {
            same(new long[] {1, 2}, where.run(flags(false, true, true))[0].longs());
            Tensor places = Tensor.of(new long[] {-1, -1, -1}, 3, 1);
            where.run(just(flags(false, false, true)), just(places));
            same(new long[] {1, 1}, places.shape());
            fails(REFUSED, "room for shape { 4, 1 }",
                () -> where.run(just(flags(true, true, true, true)), just(places)));
            where.run(just(flags(true, false, true)), just(places));
            same(new long[] {2, 1}, places.shape());
            same(new long[] {0, 2, -1}, places.longs());
            gives(range, Tensor.of(new float[] {4}), 0, 1, 2, 3);
        }
    }

    public static void loadsBytesStreamsAndOtherWeights() throws Exception {
        try (InputStream stream = new FileInputStream(new File("total.so"));
             Model streamed = Model.load(stream);
             Model named = Model.load("apart.so", "twice.weights");
             Model held = Model.load(read("apart.so"), read("twice.weights"))) {
            gives(streamed, list(1), 2);
            gives(named, list(1, 1), 2, 20);
            gives(held, list(1, 1), 2, 20);
        }
        fails(REFUSED, "cannot load 'é𝑥.so'", () -> Model.load("é𝑥.so"));
        fails(REFUSED, "cannot load 'üü", () -> Model.load(new String(new char[9999]).replace('\0', 'ü')));
        fails(WRONG, "has a NUL", () -> Model.load("total.so\0"));
        fails(REFUSED, "not a tvm module", () -> Model.load(new byte[0]));
        fails(REFUSED, "holds a kernel", () -> Model.load("scale.so"));
        fails(REFUSED, "holds a model", () -> Kernel.load("total.so"));
        fails(REFUSED, "is not a plain tensor", () -> Model.load("sequence.so"));
        fails(NullPointerException.class, "", () -> Model.load((byte[]) null));
    }

    public static void refusesWrongArguments() {
        fails(WRONG, "does not fit 3 elements", () -> Tensor.of(new float[3], 2, 2));
        fails(WRONG, "is too large", () -> Tensor.of(new byte[0], 1L << 32, 1L << 32));
        fails(WRONG, "negative extent", () -> Tensor.of(new byte[1], -1, -1));
        fails(WRONG, "axes, not 17", () -> Tensor.of(new byte[0], new long[17]));
        fails(WRONG, "too many", () -> Tensor.allocate(DType.INT8, 1L << 32));
        fails(WRONG, "not direct", () -> Tensor.wrap(ByteBuffer.allocate(1), DType.INT8, 1));
        fails(WRONG, "nativeOrder", () -> Tensor.wrap(ByteBuffer.allocateDirect(4), DType.INT32));
        fails(WRONG, "cannot be taken as int64", () -> list(1).as(DType.INT64));
        fails(IllegalStateException.class, "in a float[], not a ByteBuffer", () -> list(1).buffer());
        try (Model model = Model.load("total.so")) {
            Tensor direct = Tensor.allocate(DType.FLOAT32, 2);
            ByteBuffer fixed = direct.buffer().asReadOnlyBuffer().order(ByteOrder.nativeOrder());
            Tensor readOnly = Tensor.wrap(fixed, DType.FLOAT32, 2);
            ByteBuffer odd = Tensor.allocate(DType.INT8, 9).buffer().put((byte) 0);
            fails(WRONG, "inputs: it takes 1, got 0", () -> model.run());
            fails(WRONG, "outputs: it takes 1, got 0", () -> model.run(just(direct), new Tensor[0]));
            fails(WRONG, "read-only", () -> model.run(just(list(1, 2)), just(readOnly)));
            fails(REFUSED, "not aligned", () -> model.run(Tensor.wrap(odd, DType.FLOAT32, 2)));
            fails(REFUSED, "overlaps", () -> model.run(just(direct), just(direct)));
            fails(REFUSED, "must have shape", () -> model.run(just(direct), just(list(0))));
            fails(REFUSED, "must have dtype float32", () -> model.run(flags(true)));
            fails(NullPointerException.class, "", () -> model.run(just(direct), just(null)));
            fails(NullPointerException.class, "", () -> model.setState(null));
            gives(model, readOnly, 0, 0);
        }
    }

    public static void callsKernels() throws Exception {
        try (Kernel loaded = Kernel.load(read("scale.so")); Kernel scale = loaded.copy();
             Kernel bump = Kernel.load("bump.so")) {
            same("[A: float32 [n, 3], alpha: float32, B: float32 [n, 3]]", "" + scale.params());
            Tensor a = Tensor.of(new float[] {1, 2, 3}, 1, 3);
            Tensor b = Tensor.allocate(DType.FLOAT32, 1, 3);
            scale.call(a, 0.5f, b);
            same(new float[] {0.5f, 1, 1.5f}, floats(b.buffer()));
            fails(WRONG, "arguments: it takes 3, got 1", () -> scale.call(a));
            fails(WRONG, "got BigInteger", () -> scale.call(a, BigInteger.ONE, b));
            fails(WRONG, "got null", () -> scale.call(a, null, b));
            fails(REFUSED, "must be a tensor", () -> scale.call(a, 1, 1));

            long[] counts = {1, 2}, total = {0};
            bump.call(Tensor.of(counts, 2), -5, true, Tensor.of(total));
            bump.call(Tensor.of(counts, 2), 9L, false, Tensor.of(total));
            same(new long[][] {{-4, -3}, {-7}}, new long[][] {counts, total});
        }
    }

    public static void survivesUseAfterClosing() {
        Model model = Model.load("total.so");
        Kernel kernel = Kernel.load("scale.so");
        try (Model copy = model.copy()) {
            model.close();
            model.close();
            kernel.close();
            for (Runnable use : Arrays.<Runnable>asList(() -> model.run(list(1)), model::copy,
                     () -> model.run(just(list(1)), just(list(1))), model::reset, model::getState,
                     () -> model.seed(1), () -> model.setState(new byte[0]), kernel::copy,
                     () -> kernel.call(1, 2, 3))) {
                fails(IllegalStateException.class, "closed", use);
            }
            same("x", model.inputs().get(0).name);
            gives(copy, list(1), 2);
        }
    }

    /** Each run adds 1 to the state, so runs that take turns give each even number once. */
    public static void takesTurnsAndClosesUnderOtherThreads() throws Exception {
        Threads.setCount(2);
        Threads.setSpin(0);
        fails(REFUSED, "from 1 to 256", () -> Threads.setCount(0));
        same(2, Threads.getCount());
        Model model = Model.load("total.so");
        CountDownLatch underWay = new CountDownLatch(2000);
        List<FutureTask<List<Float>>> tasks = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            tasks.add(new FutureTask<>(() -> {
                List<Float> sums = new ArrayList<>();
                fails(IllegalStateException.class, "closed", () -> {
                    for (; ; underWay.countDown()) sums.add(model.run(list(1))[0].floats()[0]);
                });
                return sums;
            }));
            new Thread(tasks.get(i)).start();
        }
        underWay.await();
        model.close();
        List<Float> all = new ArrayList<>();
        for (FutureTask<List<Float>> task : tasks) all.addAll(task.get());
        all.sort(null);
        for (int i = 0; i < all.size(); i++) same(2f * (i + 1), all.get(i));
    }

    public static void runsIntoTensorsWithNoGarbage() {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        Tensor[] inputs = just(list(1)), outputs = just(list(0));
        try (Model model = Model.load("total.so")) {
            model.run(inputs, outputs);
            long before = threads.getCurrentThreadAllocatedBytes();
            for (int i = 1; i < 100; i++) model.run(inputs, outputs);
            same(0L, threads.getCurrentThreadAllocatedBytes() - before);
            same(new float[] {200}, outputs[0].floats());
        }
    }

    public static void freesWhatIsClosedOrDropped() throws Exception {
        same(0L, loadedCount());
        Model.load("total.so");
        same(1L, loadedCount());
        for (int tries = 0; tries < 100 && loadedCount() > 0; tries++) {
            System.gc();
            Thread.sleep(10); // for the thread that queues references
            Model.load("total.so").close();
        }
        same(0L, loadedCount());
    }

    public static void main(String[] unused) throws Exception {
        int count = 0;
        for (Method check : Checks.class.getDeclaredMethods()) {
            if (!Modifier.isPublic(check.getModifiers()) || check.getParameterCount() > 0) continue;
            check.invoke(null);
            count++;
        }
        System.out.println(count + " passed");
    }
}
