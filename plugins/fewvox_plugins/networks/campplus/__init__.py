"""CAM++ (Wang, Zheng, Chen, Cheng and Chen, Interspeech 2023) as an Equinox module."""
