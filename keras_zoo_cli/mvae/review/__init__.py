"""The review page. It builds on the rest of `keras_zoo_cli.mvae`, which never imports it."""
