"""Stamp Kubernetes workloads with a hash of the ConfigMaps and Secrets that they use."""

__version__ = "0.3.0"

__all__ = ["ObjectRef", "ReloaderError", "Result", "Stamped", "__version__", "stamp"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from krm_reloader.api import Stamped, stamp
    from krm_reloader.results import ObjectRef, ReloaderError, Result
else:

    def __getattr__(name: str) -> object:
        """Load the API when it is first used, so that the command decides what it imports."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from krm_reloader import api, results

        return getattr(results if hasattr(results, name) else api, name)
