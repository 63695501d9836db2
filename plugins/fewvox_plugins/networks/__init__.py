"""Pretrained speaker networks in ONNX files: finding one, its front end, and running it."""
