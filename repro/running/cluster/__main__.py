"""The relay starts this, with the descriptor of the socket that it will speak on."""

import sys
from multiprocessing.connection import Connection

from repro.running.cluster.agent import serve

serve(Connection(int(sys.argv[1])))
