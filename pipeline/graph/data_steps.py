"""The steps from the user's files to training records."""

import tensorflow_data_validation as tfdv
from tfx import components as stock
from tfx.proto import transform_pb2

from components.data.encoder_import import EncoderImport
from components.data.profiler import Profiler
from components.data.statistics_gen import StatisticsGen
from components.data.teacher import Teacher
from components.data.vector_import import VectorImport
from components.data.vocabulary_gen import VocabularyGen
from pipeline.graph.sources import SOURCES
from pipeline.graph.wiring import Graph
from schemas.sections.model import EncoderSize, Model
from schemas.sections.train import Teaching
from schemas.spec.root import Spec
from schemas.steps.data import (
    EncoderImportConfig,
    ExampleGenConfig,
    ProfilerConfig,
    RecordGenConfig,
    TeacherConfig,
    TransformConfig,
    VectorImportConfig,
    VocabularyGenConfig,
)
from schemas.steps.recipe import least_to_validate
from schemas.tasks import DomainAdaptOptions, RetrieveOptions, own


def add_data_steps(graph: Graph, spec: Spec) -> None:
    """Adds the steps from ExampleGen to RecordGen."""
    task, source, out = spec.task.for_training(), SOURCES[spec.task.source], graph.channels
    data = spec.data
    if len(data.shares) == 2:
        # Only held-out files can have labels that training lacks, so retiring one retrains nothing.
        data = data.model_copy(update={"retired": []})
    least = least_to_validate(spec)
    read = ExampleGenConfig(roles=task.chosen_roles, data=data, least_to_validate=least)
    if data.synthetic and isinstance(spec.task, RetrieveOptions):
        read.synthetic_queries = spec.task.synthetic_queries
        read.adapts = bool(spec.tune) or spec.train.total_steps(per_epoch=1) > 0
    graph.connect(source.example_gen, read)
    if task.has_encoder:
        labels = data.for_labels
        graph.connect(EncoderImport, EncoderImportConfig(**spec.model.model_dump(), labels=labels))
    elif task.vector_file:
        graph.connect(VectorImport, VectorImportConfig(file=task.vector_file))
    size = spec.model.encoder
    if isinstance(size, EncoderSize) and isinstance(size.vocabulary, int):
        texts = [role.name for role in task.chosen_roles if role.is_text]
        wanted = VocabularyGenConfig(roles=texts, size=size.vocabulary)
        graph.connect(VocabularyGen, wanted, learned="encoder")
    hidden = task.unlabelled if isinstance(task, DomainAdaptOptions) else []
    graph.connect(Profiler, ProfilerConfig(roles=task.chosen_roles, unlabelled_domains=hidden))

    profiled = [role.profiled for role in task.chosen_roles if role.kind != "id"]
    options = tfdv.StatsOptions(
        feature_allowlist=profiled, experimental_use_sketch_based_topk_uniques=True
    )
    graph.add(StatisticsGen(out["examples"], stats_options=options))
    graph.add(stock.SchemaGen(out["statistics"], exclude_splits=["validation", "eval"]))
    graph.add(stock.ExampleValidator(out["statistics"], out["schema"]))
    analysed = TransformConfig(task=task, code=own.code_digest(task))
    transform = stock.Transform(
        out["examples"],
        out["schema"],
        preprocessing_fn="trainer.tasks.preprocessing.preprocessing_fn",
        custom_config=analysed.model_dump(mode="json"),
        splits_config=transform_pb2.SplitsConfig(analyze=["train"], transform=[]),
        # RecordGen applies the graph, in the pass that it makes anyway.
        materialize=False,
        disable_analyzer_cache=True,
        disable_statistics=True,
    )
    graph.add(transform)

    nodes, channels = source.prepare(spec, out["examples"], out.get("encoder"))
    graph.nodes += nodes
    out |= channels
    # The records depend on no other key of `model`, so no other may rerun RecordGen.
    model = Model(max_length=spec.model.max_length)
    seed = spec.train.seed if source.is_seeded else 0
    config = RecordGenConfig(task=task, model=model, seed=seed)
    if teacher := spec.train.teacher:
        graph.connect(Teacher, TeacherConfig(task=task, model=model, teacher=teacher.model))
        # They do not depend on the teacher's temperature or share either.
        config.teaching = Teaching()
    graph.connect(source.record_gen, config, reads={"examples": "taught"} if teacher else {})
