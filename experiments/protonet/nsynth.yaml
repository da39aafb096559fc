description: ProtoNet on NSynth, with the paper's settings
extends: [_parts/protonet, data_modules/nsynth]
