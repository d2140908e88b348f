"""Tiles, threads, the cluster, temporary files, random numbers and the result cache."""
