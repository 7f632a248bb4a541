"""Language models, whose every call is recorded.

A `Model` (model.py) sends each request to the `Provider` (provider.py) that it was handed, which is
litellm (client.py) unless a run or a trainer brings another. How one vendor or gateway differs from
the rest belongs in quirks.py. The judge and the tool model are set up in settings.py, and asked
through consult.py.
"""
