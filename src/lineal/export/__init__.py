"""A model as SQL or ONNX."""
