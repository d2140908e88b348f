"""The improved UPerNet of Bai et al. (2023). It takes plain tensors, and needs no GDAL."""
