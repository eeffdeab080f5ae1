title: Distillation methods, from YOLOv10s-WRS into YOLOv10n-WRS
source: >-
  WRS paper, Tables 6 and 7: VisDrone2019, 200 epochs at 640 px, one run each, on an RTX 4090.
  Latency is 1000 / FPS. It gives no settings for the methods that it compares with.
rows:
  - label: Teacher
    arch: yolov10s-wrs
    paper: {AP50: 43.6, params: 9.5, GFLOPs: 35.8, ms: 11}
  - label: Student alone
    arch: yolov10n-wrs
    paper: {AP50: 38.8, params: 2.8, GFLOPs: 11.7, ms: 7.9}
  - label: KD
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: kd
    paper: {AP50: 39.8}
  - label: FitNet
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: fitnet
    paper: {AP50: 40.1}
  - label: AT
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: at
    paper: {AP50: 40.6}
  - label: CWD
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: cwd
    paper: {AP50: 40.8}
  - label: FGD
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: fgd
    paper: {AP50: 41}
  - label: MGD
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: mgd
    paper: {AP50: 41.2}
  - label: WRS as published
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: wrs-literal
    paper: {AP50: 41.5, params: 2.8, GFLOPs: 11.7, ms: 7.9}
  - label: WRS
    arch: yolov10n-wrs
    teacher: yolov10s-wrs
    distill: wrs
