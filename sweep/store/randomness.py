"""Addressed randomness: a stream depends on its address alone, never on what was drawn before."""

import hashlib

import numpy as np


def seed_at(seed: int, purpose: str, *address: int | str) -> int:
    """Derive a 128-bit seed from the study's, a purpose, and the case and realization."""
    text = "/".join(map(str, (seed, purpose, *address)))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=16).digest())


def stream_at(seed: int, purpose: str, *address: int | str) -> np.random.Generator:
    """Give the generator for :func:`seed_at`."""
    return np.random.default_rng(seed_at(seed, purpose, *address))
