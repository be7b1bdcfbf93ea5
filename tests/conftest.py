import matplotlib

matplotlib.use("agg")  # so that no test opens a window
