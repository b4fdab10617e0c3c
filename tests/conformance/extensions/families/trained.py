"""Small models that scikit-learn, XGBoost, LightGBM and CatBoost train, as their usual converters write them.

The libraries are imported only when a generator runs, since that takes seconds.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from numpy import ndarray

from conformance.extensions.declare import Draw, Sample, generator

FEATURES = 4
ROWS = 90
NAMES = np.array(["cat", "dog", "größe", "猫"])


def table(draw: Draw, rows: int, has_gaps: bool = False) -> ndarray:
    """The last column holds categories."""
    x = draw.normal(rows, FEATURES)
    x[:, -1] = draw.integers(0, 5, rows)
    x[:, :2][(draw.random.random((rows, 2)) < 0.15) & has_gaps] = np.nan
    return x


def targets(draw: Draw, x: ndarray, classes: int) -> ndarray:
    """Numbers if there are no classes."""
    score = np.nan_to_num(x[:, :-1], nan=2) @ draw.normal(FEATURES - 1) + x[:, -1] % 2 + draw.normal(len(x), scale=0.3)
    return np.argsort(np.argsort(score)) * classes // len(x) if classes else score


def exported(draw: Draw, estimator: object, classes: int, has_gaps: bool = False, **options: object) -> Sample:
    from skl2onnx import to_onnx

    x = table(draw, ROWS, has_gaps)
    y = targets(draw, x, classes)
    if classes:
        y = NAMES[y] if draw.flag() else y * 3 - 1
        options["zipmap"] = draw.flag()
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(x, y)
        model = to_onnx(
            estimator, x[:1], target_opset={"": draw.choice(15, 17, 21), "ai.onnx.ml": 3}, options=options or None
        )
    return Sample(
        model, [table(draw, draw.choice(1, 12), has_gaps)], notes={"estimator": estimator, "classes": classes}
    )


@generator
def sklearn_trees(draw: Draw) -> Sample:
    from sklearn import ensemble, tree

    classes = draw.choice(0, 2, 3)
    kind = "Classifier" if classes else "Regressor"
    name = draw.choice("DecisionTree", "RandomForest", "ExtraTrees", "GradientBoosting", "AdaBoost", "Bagging")
    count = {} if name == "DecisionTree" else {"n_estimators": 3}
    estimator = getattr(ensemble if count else tree, name + kind)(random_state=0, **count)
    return exported(draw, estimator, classes, has_gaps=name in ("DecisionTree", "RandomForest") and draw.flag())


@generator
def sklearn_classifiers(draw: Draw) -> Sample:
    from sklearn import discriminant_analysis, linear_model, naive_bayes, neighbors, neural_network, svm

    kernel = draw.choice("linear", "poly", "rbf", "sigmoid")
    estimator = draw.choice(
        linear_model.LogisticRegression(),
        linear_model.SGDClassifier(loss="log_loss", random_state=0),
        discriminant_analysis.LinearDiscriminantAnalysis(),
        naive_bayes.GaussianNB(),
        neighbors.KNeighborsClassifier(3),
        neural_network.MLPClassifier((5,), max_iter=20, random_state=0),
        svm.SVC(kernel=kernel, probability=True, random_state=0),
        svm.NuSVC(kernel=kernel, probability=True, random_state=0),
        svm.SVC(kernel=kernel),
    )
    return exported(draw, estimator, draw.size(2, 4))


@generator
def sklearn_regressors(draw: Draw) -> Sample:
    from sklearn import cluster, ensemble, linear_model, neighbors, svm

    if draw.flag(0.15):
        return exported(draw, neighbors.KNeighborsRegressor(3), 0, optim="cdist")
    estimator = draw.choice(
        linear_model.Ridge(),
        svm.SVR(kernel=draw.choice("linear", "poly", "rbf", "sigmoid")),
        svm.LinearSVR(random_state=0),
        svm.OneClassSVM(),
        ensemble.IsolationForest(n_estimators=2, random_state=0),
        cluster.KMeans(3, random_state=0),
    )
    return exported(draw, estimator, 0)


@generator
def sklearn_pipeline(draw: Draw) -> Sample:
    """A column of strings and some of numbers, each with its own preparation."""
    import pandas as pd
    from skl2onnx import to_onnx
    from sklearn import compose, impute, linear_model, pipeline, preprocessing

    def frame(x: ndarray, names: ndarray) -> pd.DataFrame:
        words = pd.Series(names[x[:, -1].astype(int) % len(names)], dtype=object)
        return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "word": words})

    scaler = draw.choice("StandardScaler", "RobustScaler", "MaxAbsScaler", "Normalizer", "Binarizer")
    encoder = draw.choice(
        preprocessing.OneHotEncoder(handle_unknown="ignore"),
        preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    )
    numbers = pipeline.make_pipeline(impute.SimpleImputer(), getattr(preprocessing, scaler)())
    columns = compose.make_column_transformer((numbers, ["a", "b"]), (encoder, ["word"]))
    x = table(draw, ROWS, has_gaps=True)
    estimator = pipeline.make_pipeline(columns, linear_model.LogisticRegression())
    estimator.fit(frame(x, NAMES[:3]), NAMES[targets(draw, x, 3)])
    model = to_onnx(estimator, frame(x, NAMES)[:1], target_opset=17)
    fed = frame(table(draw, 9, has_gaps=True), NAMES)
    return Sample(model, [fed[[name]].to_numpy() for name in fed], notes={"estimator": estimator})


def boosted(draw: Draw, estimator: object, classes: int, convert: str, **fitting: object) -> Sample:
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    x = table(draw, ROWS * 3, has_gaps=True)
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(x, targets(draw, x, classes), **fitting)
        model = getattr(onnxmltools, convert)(estimator, initial_types=[("x", FloatTensorType([None, FEATURES]))])
    return Sample(model, [table(draw, 12, has_gaps=True)], notes={"estimator": estimator, "classes": classes})


@generator
def xgboost_models(draw: Draw) -> Sample:
    import xgboost

    classes = draw.choice(0, 2, 3)
    kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
    return boosted(draw, kind(n_estimators=3, max_depth=3, n_jobs=1), classes, "convert_xgboost")


@generator
def lightgbm_models(draw: Draw) -> Sample:
    import lightgbm

    classes = draw.choice(0, 2, 3)
    kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    estimator = kind(n_estimators=3, num_leaves=6, min_data_per_group=5, cat_smooth=1, n_jobs=1, verbose=-1)
    return boosted(draw, estimator, classes, "convert_lightgbm", categorical_feature=draw.choice([], [FEATURES - 1]))


@generator
def catboost_models(draw: Draw) -> Sample:
    import catboost

    classes = draw.choice(0, 2, 3)
    kind = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
    gaps = draw.choice("Min", "Max")
    estimator = kind(iterations=3, depth=3, nan_mode=gaps, thread_count=1, verbose=False, allow_writing_files=False)
    x = table(draw, ROWS, has_gaps=True)
    y = targets(draw, x, classes)
    estimator.fit(x, NAMES[y] if classes and draw.flag() else y)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.onnx"))
        estimator.save_model(path, format="onnx")
        return Sample(onnx.load(path), [table(draw, 12, has_gaps=True)], notes={"classes": classes})
