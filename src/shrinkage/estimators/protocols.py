"""What scikit-learn expects of an estimator, without importing it until it asks."""

import inspect
import sys
from typing import Any, Self

lazy from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags, TransformerTags
lazy from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from shrinkage import errors


def familiar(name: str, own: type) -> Any:
    """scikit-learn's class of this name if the caller has loaded it, or else our own."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, own)


class Estimator:
    """A dataclass whose fields are its options."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        """The constructor names the options, so that a subclass may bring its own."""
        _, *parameters = inspect.signature(cls.__init__).parameters.values()
        named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        return {parameter.name: parameter.default for parameter in named}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, by name. `deep` is accepted for scikit-learn, and changes nothing."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change options by name, and return the estimator."""
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise ValueError(
                    f"Invalid parameter {name!r} for {type(self).__name__}; "
                    f"valid parameters are {sorted(known)}."
                )
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, default in self._defaults().items()
            if repr(getattr(self, name)) != repr(default)
        )
        return f"{type(self).__name__}({', '.join(sorted(changed))})"

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self) or "coef_" in vars(self)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            error = familiar("NotFittedError", errors.NotFittedError)
            raise error(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def __sklearn_tags__(self) -> Any:
        if hasattr(self, "transform"):
            return Tags(None, TargetTags(required=False), transformer_tags=TransformerTags())
        return Tags(
            "regressor",
            TargetTags(required=True, multi_output=True),
            regressor_tags=RegressorTags(),
            input_tags=InputTags(sparse=True),
        )

    def get_metadata_routing(self) -> Any:
        """Until the caller says where weights go, passing them is an error, never ignored."""
        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        splitter = get_routing_for_object(getattr(self, "cv", None))
        for method in ("fit", "partial_fit", "predict", "score"):
            accepted = inspect.signature(getattr(self, method, lambda: None)).parameters
            for name in {"sample_weight", "groups", "offset"} & set(accepted):
                wanted = True if splitter.consumes("split", [name]) else None
                getattr(request, method).add_request(param=name, alias=wanted)
        return request

    def _request(self, method: str, aliases: dict[str, bool | str | None]) -> Self:
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            if name not in getattr(request, method).requests:
                raise TypeError(f"{type(self).__name__}.{method} takes no metadata named {name!r}.")
            getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = request
        return self

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Tell scikit-learn's metadata routing what `fit` takes."""
        return self._request("fit", aliases)

    def set_partial_fit_request(self, **aliases: bool | str | None) -> Self:
        """Tell scikit-learn's metadata routing what `partial_fit` takes."""
        return self._request("partial_fit", aliases)

    def set_predict_request(self, **aliases: bool | str | None) -> Self:
        """Tell scikit-learn's metadata routing what `predict` takes."""
        return self._request("predict", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Tell scikit-learn's metadata routing what `score` takes."""
        return self._request("score", aliases)
