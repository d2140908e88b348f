# Kriges samples.csv onto a square grid, saves the result, and prints the CPU seconds of kriging.
suppressMessages(library(gstat))
arguments <- commandArgs(TRUE)
samples <- read.csv(arguments[1])
side <- as.integer(arguments[2])
centres <- (seq_len(side) - 0.5) * 10000 / side
cells <- expand.grid(x = centres, y = centres)
model <- vgm(0.59, "Sph", 900, 0.05)
time <- system.time(found <- krige(z ~ 1, ~ x + y, samples, cells, model, nmax = 32, debug.level = 0))
writeBin(c(found$var1.pred, found$var1.var), arguments[3])
cat(time[["user.self"]] + time[["sys.self"]])
