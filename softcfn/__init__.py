"""Inference with hard and soft constraints."""
