from harness import Environment

environment = Environment(load=lambda split: [])
