from ._models import ShadowModels
from ._trained import outputs_for_trained

__all__ = ["ShadowModels", "outputs_for_trained"]
