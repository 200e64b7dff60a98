"""The trained Keras and TensorFlow models of a shared folder, with their frameworks' outputs."""

import os
import shutil
import sys

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "keras"))

from saving import Case, floats, numpy, results, tf

import tf_keras

ROOT, MODELS = sys.argv[1], "../shared/models/"
with open(MODELS + "samples/astronaut.png", "rb") as file:
    photo = tf.io.decode_png(file.read(), 3).numpy().astype("float32")


def copied(name, file):
    case = Case(ROOT, os.path.basename(name))
    shutil.copyfile(f"{MODELS}{name}/{file}", case.path(file))
    return case


for name, x in (("resnet8", numpy.stack([photo[:256:8, :256:8], photo[:32, :32]])),
                ("streaming_wakeword", abs(floats(3, 30, 1, 40)))):
    case = copied("keras/" + name, "model.h5")
    case.add_run([x], results(tf_keras.models.load_model(case.path("model.h5"), compile=False), [x]))
    case.finish("model.h5")

limits = {"min_size": numpy.float32(40), "factor": numpy.float32(0.709),
          "thresholds": numpy.array([0.6, 0.7, 0.7], "float32")}
for name, outputs, runs in (
        ("fsrcnn_small_x3", ["NCHW_output"],
         [{"IteratorGetNext": photo[None, :height, :50, 1:2] / 255} for height in (40, 33)]),
        ("mtcnn", ["prob", "landmarks", "box"],
         [dict(limits, input=image) for image in (photo[..., ::-1], photo[:90, :70] * 0)])):
    case, stored = copied("tensorflow/" + name, "model.pb"), tf.compat.v1.GraphDef()
    with open(case.path("model.pb"), "rb") as file:
        stored.ParseFromString(file.read())
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(stored, name="")
        for inputs in runs:
            found = session.run([f"{key}:0" for key in outputs],
                                {f"{key}:0": value for key, value in inputs.items()})
            case.add_run(inputs, dict(zip(outputs, found)))
    case.finish("model.pb")
