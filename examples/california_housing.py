"""Partial dependence and ICE of house prices in California, written to pdp.png and ice.png.

Run it without arguments to download the data, or give it a Parquet file with the same columns.
"""

import sys

import pandas as pd
from sklearn.datasets import fetch_california_housing
from sklearn.ensemble import GradientBoostingRegressor

import paribus as pb

X = pd.read_parquet(sys.argv[1]) if len(sys.argv) > 1 else fetch_california_housing(as_frame=True).frame
y = X.pop("MedHouseVal")
model = GradientBoostingRegressor(n_estimators=200, max_depth=3, random_state=0).fit(X, y)

effects = pb.partial_dependence(model, X, ["MedInc", ("Latitude", "Longitude")])
effects.plot().savefig("pdp.png")
pb.ice(model, X, "AveOccup").plot(centered=True).savefig("ice.png")
print(effects["MedInc"].pattern)
print("Wrote pdp.png and ice.png")
