"""A text classifier from TFX's stock components alone: one step of training, a gate and a push.

    python stock_tfx.py FOLDER

FOLDER holds data/rows.csv, and encoder/ with a Hugging Face checkpoint. The network is Weft's own,
so that only the pipelines differ. This file is also the module of Transform and the Trainer.
"""

import os
import sys

import tensorflow as tf
import tensorflow_model_analysis as tfma
import tensorflow_text as text
import tensorflow_transform as tft
from tfx import components
from tfx.orchestration import metadata
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.pipeline import Pipeline
from tfx.proto import example_gen_pb2, pusher_pb2, trainer_pb2

from components.base.runners import LOCAL_RUNNER
from trainer.encoders import pretrained, weights
from trainer.encoders.pooling import EncoderWithHead
from trainer.io.packing import Sequences, pack
from trainer.layers.noise import Noise

LENGTH, CLS, SEP = 128, 101, 102


def preprocessing_fn(inputs: dict, custom_config: dict) -> dict:
    with tf.init_scope():
        pieces = pretrained.find(custom_config["encoder"]).vocabulary.pieces
        tokenizer = text.FastBertTokenizer(pieces, lower_case_nfd_strip_accents=True)
    ids = tokenizer.tokenize(inputs["text"][:, 0])[:, : LENGTH - 2]
    joined = text.combine_segments([ids], CLS, SEP)[0]
    return {
        "ids": joined.to_tensor(shape=[None, LENGTH]),
        "label": tft.compute_and_apply_vocabulary(inputs["label"], vocab_filename="labels"),
    }


def run_fn(fn_args) -> None:
    import keras

    transform = tft.TFTransformOutput(fn_args.transform_graph_path)
    encoder = pretrained.find(fn_args.custom_config["encoder"])
    labels = transform.vocabulary_size_by_name("labels")
    network = EncoderWithHead(encoder.config, "pooler", labels, 0.1)
    stored = weights.read_weights(encoder.weight_files)
    weights.warm_start(network.named_variables(), stored, list(stored))
    variables, optimizer = network.trainable_variables, keras.optimizers.AdamW(2e-4)
    optimizer.build(variables)

    def logits(padded: tf.Tensor, noise: Noise) -> tf.Tensor:
        ids = tf.RaggedTensor.from_tensor(tf.cast(padded, tf.int32), padding=0)
        return network(pack(Sequences(ids, tf.zeros_like(ids))), noise=noise)

    @tf.function
    def step(records: tf.Tensor) -> None:
        batch = tf.io.parse_example(records, transform.transformed_feature_spec())
        with tf.GradientTape() as tape:
            outputs = logits(batch["ids"], Noise(tf.constant([0, 0], tf.int64)))
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch["label"][:, 0], outputs)
            loss = tf.reduce_mean(losses)
        optimizer.apply(tape.gradient(loss, variables), variables)

    records = tf.data.TFRecordDataset(tf.io.gfile.glob(fn_args.train_files), "GZIP")
    for batch in records.shuffle(1000).batch(32).take(fn_args.train_steps):
        step(batch)

    module = tf.Module()
    module.weights = network.named_variables()
    module.transform = transform.transform_features_layer()

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "examples")])
    def transformed(examples: tf.Tensor) -> dict:
        return module.transform(tf.io.parse_example(examples, transform.raw_feature_spec()))

    @tf.function(input_signature=transformed.input_signature)
    def serve(examples: tf.Tensor) -> dict:
        return {"probabilities": tf.nn.softmax(logits(transformed(examples)["ids"], Noise()))}

    signatures = {"serving_default": serve, "transformed": transformed}
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, fn_args.serving_model_dir, signatures, options)


def main(folder: str) -> None:
    config = {"encoder": os.path.join(folder, "encoder")}
    splits = [{"name": "train", "hash_buckets": 9}, {"name": "eval", "hash_buckets": 1}]
    output = example_gen_pb2.Output(split_config={"splits": splits})
    read = components.CsvExampleGen(os.path.join(folder, "data"), output_config=output)
    examples = read.outputs["examples"]
    statistics = components.StatisticsGen(examples)
    schema = components.SchemaGen(statistics.outputs["statistics"])
    validator = components.ExampleValidator(
        statistics.outputs["statistics"], schema.outputs["schema"]
    )
    transform = components.Transform(
        examples,
        schema.outputs["schema"],
        preprocessing_fn="stock_tfx.preprocessing_fn",
        custom_config=config,
    )
    trainer = components.Trainer(
        examples=transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        run_fn="stock_tfx.run_fn",
        train_args=trainer_pb2.TrainArgs(num_steps=1),
        custom_config=config,
    )
    floor = {"value_threshold": {"lower_bound": {"value": 0}}}
    judged = tfma.EvalConfig(
        model_specs=[{"label_key": "label", "preprocessing_function_names": ["transformed"]}],
        slicing_specs=[{}],
        metrics_specs=[
            {"metrics": [{"class_name": "SparseCategoricalAccuracy", "threshold": floor}]}
        ],
    )
    model = trainer.outputs["model"]
    evaluator = components.Evaluator(examples, model, eval_config=judged)
    target = {"base_directory": os.path.join(folder, "serving")}
    pusher = components.Pusher(
        model,
        evaluator.outputs["blessing"],
        push_destination=pusher_pb2.PushDestination(filesystem=target),
    )
    pipeline = Pipeline(
        "stock",
        os.path.join(folder, "steps"),
        metadata.sqlite_metadata_connection_config(os.path.join(folder, "metadata.sqlite")),
        [read, statistics, schema, validator, transform, trainer, evaluator, pusher],
        beam_pipeline_args=[f"--runner={LOCAL_RUNNER}"],
    )
    LocalDagRunner().run(pipeline)
    if not os.listdir(target["base_directory"]):
        raise SystemExit("Nothing was pushed.")


if __name__ == "__main__":
    main(sys.argv.pop(1))
