package tvm.runtime;

import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Objects;

/**
 * Code and weights, with memory and a state of its own. Inputs and outputs are passed in its order.
 * An export is native code: load only one that you would run.
 */
public final class Model extends Executable {
    private Model(long address) {
        super(address);
    }

    /** Loads an export, and keeps its own copy of it. */
    public static Model load(String path) {
        return new Model(Native.loadModel(Native.path(path), null, true));
    }

    /** Loads an export that was made with `weights`, and gives it those of another file. */
    public static Model load(String path, String weightsPath) {
        return new Model(Native.loadModel(Native.path(path), Native.path(weightsPath), true));
    }

    /** Loads the bytes of an export. */
    public static Model load(byte[] export) {
        return new Model(Native.loadModel(Objects.requireNonNull(export), null, false));
    }

    /** Loads the bytes of an export that was made with `weights`, and of a file of them. */
    public static Model load(byte[] export, byte[] weights) {
        return new Model(Native.loadModel(
            Objects.requireNonNull(export), Objects.requireNonNull(weights), false));
    }

    /** Loads the rest of a stream, such as a resource or an asset, and leaves it open. */
    public static Model load(InputStream export) throws IOException {
        return load(Native.readAll(export));
    }

    /** A model that shares the code and the weights. Its state is zeros, and its seed 0. */
    public synchronized Model copy() {
        return new Model(Native.copy(open()));
    }

    /** Its inputs, without those of the state. */
    public List<TensorInfo> inputs() {
        return infos(0, inputCount);
    }

    public List<TensorInfo> outputs() {
        return infos(inputCount, infos.length);
    }

    private void putInputs(Tensor[] inputs) {
        checkCount("inputs", inputCount, inputs.length);
        for (int i = 0; i < inputCount; i++) {
            Tensor input = inputs[i];
            slots.putTensor(i, input, input.shape, infos[i]);
        }
    }

    /** Runs it, and gives outputs in new arrays. A run that fails leaves the state as it was. */
    public synchronized Tensor[] run(Tensor... inputs) {
        long address = open();
        try {
            putInputs(inputs);
            Native.check(Native.callForNewOutputs(address, slots.storages));
            Tensor[] outputs = new Tensor[infos.length - inputCount];
            for (int i = inputCount; i < infos.length; i++) {
                Object array = slots.storages[i];
                outputs[i - inputCount] = new Tensor(array, slots.dtype(i), slots.shape(i));
            }
            return outputs;
        } finally {
            slots.forgetTensors();
        }
    }

    /**
     * Runs it into your tensors, and allocates nothing while shapes repeat. An output that is
     * sized by the run needs only its rank and enough room, and gets a new shape.
     */
    public synchronized void run(Tensor[] inputs, Tensor[] outputs) {
        long address = open();
        checkCount("outputs", infos.length - inputCount, outputs.length);
        try {
            putInputs(inputs);
            for (int i = inputCount; i < infos.length; i++) {
                Tensor output = outputs[i - inputCount];
                slots.putTensor(i, output, output.room, infos[i]);
            }
            Native.check(Native.call(address, slots.storages));
            for (int i = inputCount; i < infos.length; i++) slots.reportShape(i, infos[i]);
        } finally {
            slots.forgetTensors();
        }
    }

    /** Makes the next run start from a state of zeros. */
    public synchronized void reset() {
        Native.check(Native.reset(open()));
    }

    /** Restarts the random operators. */
    public synchronized void seed(long seed) {
        Native.check(Native.seed(open(), seed));
    }

    /** The state and the seed, as the same bytes that Lua and C use. */
    public synchronized byte[] getState() {
        return Native.checked(Native.getState(open()));
    }

    /** Goes back to such bytes. Damaged ones, or another model's, throw and change nothing. */
    public synchronized void setState(byte[] state) {
        Native.check(Native.setState(open(), state.clone()));
    }
}
