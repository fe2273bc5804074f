import os
import socket
import sys

from rlterm.host.server import Host

host = Host(socket.socket(fileno=int(sys.argv[1])))
sys.path.append("")  # the user's own modules, after the real ones
host.run()
os._exit(0)  # all is saved; a thread that the user's code started must not keep the process alive
