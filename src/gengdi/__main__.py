from gengdi.cli import start

start()
