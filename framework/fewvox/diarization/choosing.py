"""The parts that tell voices apart, from a recipe or from a gallery's."""

from fewvox.interfaces.clusterer import Clusterer
from fewvox.interfaces.network import Network
from fewvox.pipeline.embedder import Embedder, embedding_branches
from fewvox.registry.recipes.recipe import Recipe
from fewvox.registry.recipes.settings import Table, build
from fewvox.registry.registry import Registry

TELEPHONE_SPREAD = 0.8


def embedder_of(recipe: Recipe) -> Embedder:
    """Its last branch that has an embedding, which by convention is its network."""
    return Embedder(recipe, (embedding_branches(recipe) or recipe.branches)[-1])


def spread_of(embedder: Embedder, narrowband: bool) -> float:
    """The `Segments.spread` of its embeddings."""
    [feature] = embedder.recipe.features
    spread = feature.voice_spread if isinstance(feature, Network) else 1.0
    return spread * (TELEPHONE_SPREAD if narrowband else 1)


def network_alone(recipe: Recipe) -> Recipe | None:
    """Its network, if any, with the default detector and nothing that a gallery has learnt."""
    if not (networks := [each for each in recipe.branches if isinstance(each.feature, Network)]):
        return None
    model = recipe.registry.get("default", "embedding_model")
    table = {"name": recipe.name, "feature": networks[-1].table["feature"], "model": model}
    return Recipe.from_table(table, recipe.registry)


def build_clusterer(
    registry: Registry, name: str | None = None, settings: Table | None = None
) -> Clusterer:
    table = {"name": name or registry.get("default", "clusterer")} | (settings or {})
    return build("clusterer", table, registry, "clusterer")[0]
