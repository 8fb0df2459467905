"""The datasets of one condition, as its algorithms receive them."""

from dataclasses import dataclass, field, replace

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.experiment.config.noise import NoiseInjector
from bnsl_cli.experiment.config.random_sources import select_sample_source
from bnsl_cli.experiment.config.sources import DataSource, shuffle_columns
from bnsl_cli.experiment.store.manifest import ColumnOrder
from bnsl_cli.graph.ancestral import build_ancestral_graph
from bnsl_cli.graph.dag import sort_topologically
from bnsl_cli.graph.graph import Graph


@dataclass(frozen=True, eq=False)
class DatasetFactory:
    """Generates the datasets of one condition, which are numbered from 1.

    Each group of `order_count` consecutive datasets contains the same sample in different column orders.
    """

    source: DataSource
    seed: int
    row_count: int
    held_out_row_count: int
    noise_injector: NoiseInjector
    column_order: ColumnOrder
    order_count: int
    _last_source: dict[int, DataSource] = field(default_factory=dict, init=False)
    """The result of the latest call of `select_source`, by its sample number."""

    def get_sample_number(self, dataset_number: int) -> int:
        """Return the 1-based number of the sample that the dataset contains."""
        return (dataset_number - 1) // self.order_count + 1

    def select_source(self, dataset_number: int) -> DataSource:
        """Return the source of the dataset, which has a network of its own if the source is resampled."""
        sample_number = self.get_sample_number(dataset_number)
        if (source := self._last_source.get(sample_number)) is None:
            self._last_source.clear()
            source = self._last_source[sample_number] = select_sample_source(self.source, self.seed, sample_number)
        return source

    def build_truth(self, dataset_number: int) -> Graph | None:
        """Return the dataset's true graph over the observed variables, which is ancestral if some are hidden."""
        truth = self.select_source(dataset_number).info.truth
        hidden_names = self.noise_injector.latent_variables
        return build_ancestral_graph(truth, hidden_names) if truth and hidden_names else truth

    def make_training_data(self, dataset_number: int) -> Dataset:
        """Return the dataset's training rows, in the condition's column order and with its noise."""
        sample_number = self.get_sample_number(dataset_number)
        source = self.select_source(dataset_number)
        data = source.sample_training_data(self.seed, self.row_count, sample_number)
        if self.column_order == "shuffled":
            data = shuffle_columns(data, self.seed, source.info.name, dataset_number)
        elif self.column_order != "declared" and (truth := source.info.truth):
            sorted_names = [truth.names[node] for node in sort_topologically(truth.arcs)]
            data = data.reorder_columns(sorted_names if self.column_order == "best" else sorted_names[::-1])
        return self._select_injector(source).add_noise(data, sample_number)

    def make_held_out_data(self, dataset_number: int) -> Dataset:
        """Return the dataset's held-out rows, with the variables and states of its training rows but no other noise."""
        sample_number = self.get_sample_number(dataset_number)
        source = self.select_source(dataset_number)
        data = source.sample_held_out_data(self.seed, self.row_count, sample_number, self.held_out_row_count)
        return self._select_injector(source).coarsen_data(data)

    def _select_injector(self, source: DataSource) -> NoiseInjector:
        """Return the injector for `source`. Which states can be merged differs between resampled networks."""
        if source is self.source:
            return self.noise_injector
        return replace(self.noise_injector, template_data=source.sample_training_data(self.seed, 1, 1))
