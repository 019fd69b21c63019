"""The job of `shrinkage fit FILE --target COLUMN`, with pandas and scikit-learn."""

import pickle
import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNetCV, LassoCV, RidgeCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder, StandardScaler

warnings.simplefilter("ignore")
table = pd.read_csv(sys.argv[1]).drop(columns=["Order", "PID"], errors="ignore")
y = table.pop(sys.argv[2]).to_numpy()
encoder = make_column_transformer(
    (SimpleImputer(strategy="median", add_indicator=True), table.select_dtypes("number").columns),
    remainder=OneHotEncoder(min_frequency=5, sparse_output=False),
)
X, folds = encoder.fit_transform(table), KFold(5, shuffle=True, random_state=0)


def fitted(rows):
    """The scaler and the three models, on grids as coarse as shrinkage's, and the best model."""
    scaler = StandardScaler().fit(X[rows])
    models = [
        RidgeCV(np.logspace(-2, 6, 49)),
        *(m(alphas=37, cv=folds) for m in (LassoCV, ElasticNetCV)),
    ]
    scaled = scaler.transform(X[rows])
    ridge, *others = (model.fit(scaled, y[rows]) for model in models)
    errors = [-ridge.best_score_, *(model.mse_path_.mean(1).min() for model in others)]
    return scaler, [*models, models[np.argmin(errors)]]


predictions = np.empty((4, len(y)))
for train, test in folds.split(X):
    scaler, models = fitted(train)
    predictions[:, test] = [model.predict(scaler.transform(X[test])) for model in models]
print(np.sqrt(((predictions - y) ** 2).mean(1)), len(pickle.dumps((encoder, fitted(slice(None))))))
