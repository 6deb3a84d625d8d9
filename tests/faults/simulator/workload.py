"""Who writes what. Each seed leaves out some kinds of trouble, so that the rest go deep."""

from tests.faults.simulator.people import Agents, Operator
from tests.faults.simulator.venue import Venue


class Workload:
    def __init__(self, rng, broker, homes, referee):
        self._rng, self._agents = rng, list(homes)
        self.venue = venue = Venue(rng, broker, homes)
        operator = Operator(rng, broker, self._agents, referee)
        agents = Agents(rng, broker, venue, operator)
        usual = {venue.fill: 10, venue.close: 2, venue.mark: 3, agents.honest: 9, operator.mend: 8}
        trouble = {
            venue.cash: 2,
            venue.activity: 1,
            venue.statement: 3,
            venue.bust: 3,
            venue.repeat: 3,
            venue.fault: 2,
            venue.silence: 1,
            agents.window: 2,
            agents.lie: 3,
            agents.bad: 2,
            agents.impostor: 3,
            operator.set_policy: 2,
            operator.halt: 1,
            operator.blunder: 1,
        }
        weights = usual | {act: weight for act, weight in trouble.items() if rng.random() < 0.55}
        self._acts, self._weights = list(weights), list(weights.values())
        operator.set_policy(self._agents[0])
        venue.mark(None)
        for agent in self._agents:
            if rng.random() < 0.9:
                venue.history(agent)

    def act(self):
        rng = self._rng
        self.venue.deliver()
        rng.choices(self._acts, self._weights)[0](rng.choice(self._agents))
        if rng.random() < 0.3:
            self.venue.watermarks()
