description: ProtoNet on ESC-50, with the paper's settings
extends: [_parts/protonet, data_modules/esc50]
