from tskstream_worker.precompiled.build import main

main()
