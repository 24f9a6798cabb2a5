"""The fields of Caffe's protocol buffers that a conversion reads or writes.

The classes are built at run time, because generated code is tied to one release of protobuf.
"""

import re
from typing import Any

from google.protobuf import descriptor_pb2, message_factory, text_format

from schemas.errors import InputError, Problem
from trainer.io import storage

# A field is `name:type=number`, and `*` marks it as repeated. Only the numbers of the fields
# that are written must be Caffe's, since a prototxt is read by name.
_MESSAGES = {
    "Shape": "dim:*int64=1",
    # Packed floats are stored just as bytes are, and bytes need no Python float for each weight.
    "Blob": "data:bytes=5 shape:Shape=7",
    "Input": "shape:*Shape=1",
    "Window": (
        "num_output:uint32=1 bias_term:bool=2 group:uint32=3 kernel_size:*uint32=4 "
        "kernel_h:uint32=5 kernel_w:uint32=6 stride:*uint32=7 stride_h:uint32=8 stride_w:uint32=9 "
        "pad:*uint32=10 pad_h:uint32=11 pad_w:uint32=12 dilation:*uint32=13 "
        "global_pooling:bool=14 ceil_mode:bool=15 round_mode:Rounding=16"
    ),
    "Options": (
        "num_output:uint32=1 bias_term:bool=2 transpose:bool=3 channel_shared:bool=4 eps:float=5 "
        "axis:int32=6"
    ),
    "Layer": (
        "name:string=1 type:string=2 bottom:*string=3 top:*string=4 blobs:*Blob=7 "
        "concat_param:Options=104 convolution_param:Window=106 inner_product_param:Options=117 "
        "pooling_param:Window=121 prelu_param:Options=131 batch_norm_param:Options=139 "
        "scale_param:Options=142 input_param:Input=143"
    ),
    "OldLayer": "name:string=4",
    "Net": (
        "name:string=1 layers:*OldLayer=2 input:*string=3 input_dim:*int32=4 "
        "input_shape:*Shape=8 layer:*Layer=100"
    ),
}
FLOOR = 1


def _net_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="weft_caffe.proto", package="weft_caffe")
    rounding = file.enum_type.add(name="Rounding")
    rounding.value.add(name="CEIL", number=0)
    rounding.value.add(name="FLOOR", number=FLOOR)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for described in fields.split():
            field_name, kind, number = described.replace("=", ":").split(":")
            field = message.field.add(name=field_name, number=int(number))
            field.label = field.LABEL_REPEATED if kind[0] == "*" else field.LABEL_OPTIONAL
            kind = kind.lstrip("*")
            if kind.islower():
                field.type = getattr(field, f"TYPE_{kind.upper()}")
            else:
                field.type = field.TYPE_MESSAGE if kind in _MESSAGES else field.TYPE_ENUM
                field.type_name = f".weft_caffe.{kind}"
    return message_factory.GetMessages([file])["weft_caffe.Net"]


Net = _net_class()


def read_prototxt(path: str) -> Any:
    """Parses a Caffe network definition into a `Net` message.

    Raises:
        InputError: If the file is unreadable, malformed or in Caffe's old `layers` format.
    """
    try:
        text = storage.read_bytes(path).decode("utf-8-sig")
        net = text_format.Parse(_without_lists(text), Net(), allow_unknown_field=True)
    except OSError as error:
        raise InputError(Problem(f"cannot be read: {error.strerror or error}.", path)) from None
    except (text_format.ParseError, UnicodeDecodeError) as error:
        line = error.GetLine() if isinstance(error, text_format.ParseError) else None
        message = f"is not a network in Caffe's text format: {str(error).rpartition(' : ')[2]}"
        raise InputError(Problem(message, path, line)) from None
    if net.layers:
        message = "has `layers`, Caffe's first format. Run Caffe's upgrade_net_proto_text on it."
        raise InputError(Problem(message, path))
    return net


def option(message: Any, name: str, default: Any) -> Any:
    """Returns the field `name` of `message`, or `default` if the field is not set."""
    return getattr(message, name) if message.HasField(name) else default


def _without_lists(text: str) -> str:
    """Turns `dim: [1, 2]` into `dim: 1 dim: 2`: protobuf 3 cannot skip an unknown field's list."""
    return re.sub(
        r"(\w+ *: *)\[([-+.,\w\s]+)\]",
        lambda match: match[1] + match[2].replace(",", f" {match[1]}"),
        text,
    )
