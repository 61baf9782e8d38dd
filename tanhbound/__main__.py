from tanhbound.cli.main import main

main(prog_name="tanhbound")
