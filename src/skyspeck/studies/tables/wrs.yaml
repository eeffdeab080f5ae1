title: YOLOv10s-WRS against stock detectors
source: >-
  WRS paper, Tables 1, 3 and 6: VisDrone2019, 200 epochs at 640 px, one run each, on an RTX 4090.
  Latency is 1000 / FPS. Its counts for the stock models are with 80 classes, and for YOLOv10s
  with one head.
rows:
  - label: Faster R-CNN
    paper: {AP50: 29.5, AP: 15.2, params: 41.5, GFLOPs: 206}
  - label: Cascade R-CNN
    paper: {AP50: 31.8, AP: 16.5, params: 69.1, GFLOPs: 235}
  - label: YOLOv5s
    arch: yolov5s
    paper: {AP50: 36.2, AP: 19.2, params: 7.2, GFLOPs: 16.5}
  - label: YOLOv7-tiny
    paper: {AP50: 35.8, AP: 18.9, params: 6.2, GFLOPs: 13.8}
  - label: YOLOv8s
    arch: yolov8s
    paper: {AP50: 40.5, AP: 24.1, params: 11.2, GFLOPs: 28.6}
  - label: YOLOv9s
    arch: yolov9s
  - label: YOLOv10s
    arch: yolov10s
    paper: {P: 48.6, R: 38.6, AP50: 39.3, AP: 23.3, params: 7.2, GFLOPs: 21.6}
  - label: YOLO11s
    arch: yolo11s
  - label: YOLO12s
    arch: yolo12s
  - label: YOLO26s
    arch: yolo26s
  - label: YOLOv10s-WRS
    arch: yolov10s-wrs
    paper: {P: 54.6, R: 41.6, AP50: 43.6, AP: 26, params: 9.5, GFLOPs: 35.8, ms: 11}
