"""Where the modules and names of earlier releases are now.

`schemas.old_imports` reads these tables, so that a program, an entry file or a compiled definition
that was written against a release keeps working. Weft's own code uses the current paths only.
"""

MODULES = {
    ("components", "components.base"): "cores jobs runners step task_source",
    (
        "components",
        "components.data",
    ): "anomalies encoder_import fingerprints record_gen teacher vector_import vocabulary_gen",
    ("components", "components.inference"): "bulk embedding explanations predictions",
    ("components", "components.release"): "pusher serving_check",
    ("components", "components.versions"): "publishing",
    (
        "components.evaluator",
        "components.evaluation.evaluator",
    ): "analysis colours=saliency component findings slices tfma_metric",
    (
        "components.evaluator",
        "components.evaluation.gate",
    ): "bootstrap comparability gate=rules must_pass",
    (
        "components.example_gen",
        "components.data.example_gen",
    ): "component rejections review shards splits",
    ("components.profiler", "components.data"): "component=profiler",
    ("components.profiler", "components.evaluation.gate"): "drift",
    ("components.report", "components.evaluation.report"): "charts component page run_record",
    (
        "components.scorer",
        "components.evaluation.scorer",
    ): "base baseline component costs groups queries rows units",
    (
        "components.serving",
        "components.release",
    ): "check=export_checks operations questions=probes stock=stock_server",
    ("components.serving", "components.serving"): "refusal=errors",
    (
        "pipeline",
        "pipeline.cli",
    ): "arguments bulk_cli=predict clean cluster_cli=compile explain serve versions_cli=versions",
    ("pipeline", "pipeline.graph"): "dag=build sources",
    ("pipeline", "pipeline.local"): (
        "engines live=progress logs outcome repeats=run_cache run seals=checksums summary "
        "terminal workdir"
    ),
    ("pipeline", "pipeline.scaffold"): "drafts=spec_inference init preflight samples",
    (
        "pipeline.checkpoints",
        "pipeline.cli.checkpoint",
    ): "converting=convert looking=inspect sources",
    ("pipeline.cluster", "pipeline.cluster"): "order=step_definition",
    ("schemas", "schemas.artifacts"): "formats manifests progress results",
    ("schemas", "schemas.sections"): "beir data gate model runtime section=base train workers",
    ("schemas", "schemas.spec"): "spec_file=file yaml_tree json_schema reference",
    ("trainer", "trainer.encoders"): "saliency",
    ("trainer", "trainer.export"): "example_signatures probes",
    ("trainer", "trainer.io"): "analysis arrays batches digests exported record_io storage",
    ("trainer", "trainer.layers"): "functions noise placement",
    ("trainer.bert", "trainer.encoders"): "chunks pooling pretrained usage weights",
    ("trainer.bert", "trainer.encoders.families"): "config=bert",
    ("trainer.bert", "trainer.encoders.transformer"): "attention encoder",
    ("trainer.encoders.bert", "trainer.encoders"): "weights",
    ("trainer.encoders.bert", "trainer.encoders.families"): "config=bert",
    ("trainer.encoders.bert", "trainer.encoders.transformer"): "attention encoder",
    (
        "trainer.checkpoint",
        "trainer.checkpoint.caffe",
    ): "caffe_messages=messages caffe_shapes=shapes",
    ("trainer.checkpoint", "trainer.encoders"): "difference",
    ("trainer.checkpoint", "trainer.encoders.convert"): "hugging_face portable tf1",
    ("trainer.evidence", "trainer.tasks.evidence"): "frozen=frozen_encoder network",
    ("trainer.multimodal", "trainer.tasks.multimodal"): "negatives network regions",
    (
        "trainer.pretraining",
        "trainer.tasks.pretrain",
    ): "masking network questions=signatures records spans",
    (
        "trainer.recurrent",
        "trainer.tasks.recurrent",
    ): "cells language=language_network parses spinn=tree_encoder",
    ("trainer.search", "trainer.tasks.search"): "combiner embedder lists losses towers",
    ("trainer.symshard", "trainer.tasks.seq2seq"): "attention decoding network",
    ("trainer.tabular", "trainer.tasks.tabular"): "features network",
    ("trainer.tasks", "trainer.tasks"): "student=distillation",
    ("trainer.tasks", "trainer.tasks.recurrent"): "lstm_lm rnn_classify spinn words=base",
    ("trainer.tasks", "trainer.tasks.search"): "rerank retrieve",
    ("trainer.text", "trainer.encoders"): "vectors=word_vectors",
    ("trainer.text", "trainer.io"): "packing runs",
    (
        "trainer.text",
        "trainer.tokenizers",
    ): "characters learning lookup pieces sequences tokenizer vocabulary windows words",
    ("trainer.training", "trainer.training"): "carry=recurrent_state",
    (
        "trainer.training",
        "trainer.training.distribution",
    ): "devices feed replicas shapes strands=micro_batches",
    (
        "trainer.training",
        "trainer.training.optimization",
    ): "optimizer parts rules schedule precision",
}
"""The modules that moved from one package to another. `old=new` also gives a module a new name."""

SPLITS = {
    "components.data.profiler": "components.data.aspects",
    "components.evaluation.gate.bootstrap": "components.evaluation.gate.intervals",
    "components.inference.bulk": "trainer.io.exported",
    "components.inference.predictions": "components.versions.store",
    "components.readers.line_formats": "components.readers.json_formats",
    "components.readers.table": "components.readers.formats components.readers.base",
    "components.serving.json_format": "components.serving.json_answers",
    "components.versions": "components.versions.store",
    "pipeline.checkpoints": "pipeline.cli.checkpoint",
    "pipeline.cli.compile": "pipeline.cli.submit pipeline.cli.step",
    "pipeline.cli.predict": "pipeline.cli.embed pipeline.cli.arguments",
    "pipeline.cli.versions": "pipeline.cli.rollback pipeline.cli.arguments",
    "pipeline.graph.build": "pipeline.local.tfx_pipeline",
    "schemas.artifacts.results": "schemas.artifacts.release",
    "schemas.spec": "schemas.spec.root",
    "schemas.steps": (
        "schemas.steps.task schemas.steps.data schemas.steps.training schemas.steps.release"
    ),
    "trainer.checkpoint.caffe": "trainer.checkpoint.caffe.writer",
    "trainer.export": "trainer.export.saved_model",
    "trainer.layers": "trainer.layers.core",
    "trainer.tasks.evidence": "trainer.tasks.evidence.task",
    "trainer.tasks.multimodal": "trainer.tasks.multimodal.task",
    "trainer.tasks.pretrain": "trainer.tasks.pretrain.task",
    "trainer.tasks.search": "trainer.tasks.search.base",
    "trainer.tasks.seq2seq": "trainer.tasks.seq2seq.task",
    "trainer.tasks.tabular": "trainer.tasks.tabular.task",
}
"""For a module or package, the other modules that now hold some of its names."""

NAMES = {
    "components.base.cores": "Forecast=TimeEstimate",
    "components.evaluation.evaluator.saliency": "colour=add_saliency",
    "components.readers.aligned": "twins=aligned_paths",
    "components.readers.headers": "merits=header_scores",
    "components.release.probes": "Question=Probe questions=build_probes",
    "components.search.choices": "deal=split_into_lists",
    "components.serving.errors": "Refusal=RequestError",
    "pipeline.cli.versions": "Base=VersionsPath",
    "pipeline.cluster.step_definition": "Order=StepDefinition literal=escape_placeholders",
    "pipeline.local.checksums": "seal_of=checksum_file seal=record_use is_whole=is_intact",
    "pipeline.local.logs": "diverted=redirected",
    "pipeline.local.progress": "LiveRun=RunProgress",
    "pipeline.local.run_cache": "program_of=cache_key remember=save recall=load",
    "pipeline.scaffold.spec_inference": "Draft=InferredSpec draft=infer_spec",
    "trainer.encoders.weights": (
        "with_twin=with_second_encoder blaming_the_encoder=encoder_errors"
    ),
    "trainer.tasks.distillation": "Student=DistillationMixin student_of=with_distillation",
    "trainer.tasks.domain_adapt": "HASTE=HEAD_RATE_FACTOR",
    "trainer.tasks.evidence.frozen_encoder": "Frozen=FrozenEncoder",
    "trainer.tasks.evidence.network": "Weigher=EvidenceNetwork",
    "trainer.tasks.pretrain.signatures": "Questions=MaskedLmSignatures",
    "trainer.tasks.search.losses": "Rivals=InBatchCandidates",
    "trainer.tasks.search.towers": "Reading=TowerInputs",
    "trainer.training.distribution.feed": "Share=WorkerBatch Feed=BatchSplitter",
    "trainer.training.distribution.micro_batches": "with_strands=resolve_strands",
    "trainer.training.distribution.shapes": "filled=pad_batch",
    "trainer.training.process": "run_apart=run_in_subprocess",
    "trainer.training.recurrent_state": "Carry=RecurrentState",
    "trainer.training.validation": "Judge=BestCheckpointTracker",
}
"""For a module under its current path, the functions and classes that it renamed, as `old=new`."""
