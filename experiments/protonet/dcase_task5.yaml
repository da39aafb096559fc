description: ProtoNet on DCASE Task 5, with the paper's settings
extends: [_parts/protonet, data_modules/dcase_task5]
