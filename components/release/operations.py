"""Finds the parts of a graph that some TensorFlow Serving from 2.14 to 2.20 cannot run."""

from typing import Any

import tensorflow as tf

# What TensorFlow Text 2.12.1 links into Serving 2.14 to 2.19. Serving 2.20 has these and more.
_TEXT = """
    CaseFoldUTF8 ConstrainedSequence FastBertNormalize FastWordpieceTokenizeWithOffsets
    FindSourceOffsets MaxSpanningTree NormalizeUTF8 NormalizeUTF8WithOffsetsMap PhraseTokenize
    RegexSplitWithOffsets RougeL SentenceFragments SentenceFragmentsV2 SentencepieceDetokenizeOp
    SentencepieceIdToStringOp SentencepieceOp SentencepieceStringToIdOp SentencepieceTokenizeOp
    SentencepieceTokenizeWithOffsetsOp SentencepieceVocabSizeOp SplitMergeTokenizeWithOffsets
    TFText>BoiseTagsToOffsets TFText>ByteSplitByOffsets TFText>ByteSplitWithOffsets
    TFText>FastSentencepieceDetokenize TFText>FastSentencepieceTokenize
    TFText>FastWordpieceDetokenize TFText>NgramsStringJoin TFText>OffsetsToBoiseTags
    TFText>PhraseDetokenize TFText>WhitespaceTokenizeWithOffsetsV2 TokenizerFromLogits
    UnicodeScriptTokenizeWithOffsets WhitespaceTokenizeWithOffsets WordpieceTokenizeWithOffsets
"""
# What TensorFlow 2.21 registers and 2.14 does not, besides names that start with "Xla".
_NEWER = """
    CheckPinned ConvertToCooTensor ConvertToListOfSparseCoreCooTensors
    ConvertToSparseCoreCsrWrappedCooTensor DatasetFingerprint DecodeJxl DecodeWebP
    DynamicEnqueueTPUEmbeddingRaggedTensorBatch FFTND GetMinibatchSplitsWithPhysicalReplica
    GetMinibatchesInCsrWithPhysicalReplica GetStatsFromListOfSparseCoreCooTensors GlobalIterId
    GlobalShuffleDataset IFFTND IRFFTND IndexFlatMapDataset IteratorGetModelProto
    ListSnapshotChunksDataset RFFTND SortListOfSparseCoreCooTensors StoreMinibatchStatisticsInFdo
    TPUAnnotateTensorsWithDynamicShape TPUCopyWithDynamicShape TPUDummyInput WeightedFlatMapDataset
"""
_CALL_PYTHON = "EagerPyFunc PyFunc PyFuncStateless"

# `tf.raw_ops` holds TensorFlow's own operations, whatever other libraries have registered.
_LINKED = {*dir(tf.raw_ops), *_TEXT.split()} - {*_NEWER.split(), *_CALL_PYTHON.split()}


def unlinked(graph: Any) -> list[str]:
    """Returns the operations in a `GraphDef` that one of those releases lacks."""
    functions = {function.signature.name for function in graph.library.function}
    return sorted({node.op for node in _nodes(graph)} - functions - _LINKED)


def compiled(graph: Any) -> list[str]:
    """Returns the functions and operations that need XLA, which the server has switched off."""
    names = {node.op for node in _nodes(graph) if node.op.startswith("Xla")}
    names |= {node.attr["f"].func.name for node in _nodes(graph) if _must_compile(node)}
    names |= {part.signature.name for part in graph.library.function if _must_compile(part)}
    return sorted(names)


def _must_compile(part: Any) -> bool:
    return "_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b


def _nodes(graph: Any) -> list[Any]:
    return [*graph.node, *(node for part in graph.library.function for node in part.node_def)]
