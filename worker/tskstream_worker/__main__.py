from tskstream_worker.cli import main

main()
