title: Each family, plain and with CBi, on other data than it was trained on
source: >-
  CBi paper, Table 2: trained on its Flying Object data, at 1920x1080 in batches of 16, one run
  each, on an A100. It states no threshold for recall.
needs_tests: true
rows:
  - label: YOLOv5s
    arch: yolov5s
    paper: {R on AntiUAV: 87.3, ms on AntiUAV: 6.8, R on UAV-CDT: 96.7, ms on UAV-CDT: 7,
            R on DUT-AntiUAV: 72.4, ms on DUT-AntiUAV: 6.8, R on Local: 19.9, ms on Local: 6.7,
            R on LRDD: 55.8, ms on LRDD: 6.8}
  - label: YOLOv5s-CBi
    arch: yolov5s-cbi
    paper: {R on AntiUAV: 87, ms on AntiUAV: 10.5, R on UAV-CDT: 92.6, ms on UAV-CDT: 10.9,
            R on DUT-AntiUAV: 29.3, ms on DUT-AntiUAV: 10.5, R on Local: 55.9, ms on Local: 10.5,
            R on LRDD: 58.9, ms on LRDD: 10.6}
  - label: YOLOv8s
    arch: yolov8s
    paper: {R on AntiUAV: 44.7, ms on AntiUAV: 7.8, R on UAV-CDT: 31.2, ms on UAV-CDT: 8,
            R on DUT-AntiUAV: 44.8, ms on DUT-AntiUAV: 7.9, R on Local: 0.6, ms on Local: 7.8,
            R on LRDD: 33.8, ms on LRDD: 7.8}
  - label: YOLOv8s-CBi
    arch: yolov8s-cbi
    paper: {R on AntiUAV: 26.1, ms on AntiUAV: 10.9, R on UAV-CDT: 25.1, ms on UAV-CDT: 11,
            R on DUT-AntiUAV: 39.6, ms on DUT-AntiUAV: 10.8, R on Local: 0.3, ms on Local: 10.9,
            R on LRDD: 31.4, ms on LRDD: 10.9}
  - label: YOLOv9s
    arch: yolov9s
    paper: {R on AntiUAV: 49.5, ms on AntiUAV: 20.9, R on UAV-CDT: 33.6, ms on UAV-CDT: 21.1,
            R on DUT-AntiUAV: 46.9, ms on DUT-AntiUAV: 21.1, R on Local: 12.9, ms on Local: 21.1,
            R on LRDD: 41.4, ms on LRDD: 21.2}
  - label: YOLOv9s-CBi
    arch: yolov9s-cbi
    paper: {R on AntiUAV: 50, ms on AntiUAV: 21.9, R on UAV-CDT: 31.8, ms on UAV-CDT: 21.8,
            R on DUT-AntiUAV: 46.5, ms on DUT-AntiUAV: 21.7, R on Local: 35.7, ms on Local: 22.1,
            R on LRDD: 36.6, ms on LRDD: 21.7}
  - label: YOLOv10s
    arch: yolov10s
    paper: {R on AntiUAV: 26, ms on AntiUAV: 10.9, R on UAV-CDT: 28.7, ms on UAV-CDT: 11.1,
            R on DUT-AntiUAV: 42.5, ms on DUT-AntiUAV: 11.1, R on Local: 2.7, ms on Local: 11,
            R on LRDD: 30.4, ms on LRDD: 11}
  - label: YOLOv10s-CBi
    arch: yolov10s-cbi
    paper: {R on AntiUAV: 40.5, ms on AntiUAV: 12, R on UAV-CDT: 30.5, ms on UAV-CDT: 12.3,
            R on DUT-AntiUAV: 42.7, ms on DUT-AntiUAV: 12.2, R on Local: 0.5, ms on Local: 12.2,
            R on LRDD: 30.3, ms on LRDD: 12}
  - label: YOLO11s
    arch: yolo11s
    paper: {R on AntiUAV: 25.5, ms on AntiUAV: 9.6, R on UAV-CDT: 28.9, ms on UAV-CDT: 10,
            R on DUT-AntiUAV: 45.5, ms on DUT-AntiUAV: 9.9, R on Local: 0.6, ms on Local: 9.9,
            R on LRDD: 33.4, ms on LRDD: 9.8}
  - label: YOLO11s-CBi
    arch: yolo11s-cbi
    paper: {R on AntiUAV: 46.8, ms on AntiUAV: 10.2, R on UAV-CDT: 28.8, ms on UAV-CDT: 10.6,
            R on DUT-AntiUAV: 43.5, ms on DUT-AntiUAV: 10.5, R on Local: 26.4, ms on Local: 10.4,
            R on LRDD: 33.6, ms on LRDD: 10.4}
  - label: YOLO12s
    arch: yolo12s
    paper: {R on AntiUAV: 47.5, ms on AntiUAV: 13.7, R on UAV-CDT: 40.6, ms on UAV-CDT: 13.6,
            R on DUT-AntiUAV: 47.1, ms on DUT-AntiUAV: 14, R on Local: 0.5, ms on Local: 13.9,
            R on LRDD: 40.5, ms on LRDD: 13.7}
  - label: YOLO12s-CBi
    arch: yolo12s-cbi
    paper: {R on AntiUAV: 47.3, ms on AntiUAV: 14.2, R on UAV-CDT: 37.8, ms on UAV-CDT: 14.4,
            R on DUT-AntiUAV: 46.6, ms on DUT-AntiUAV: 14.4, R on Local: 0.8, ms on Local: 14.4,
            R on LRDD: 42.3, ms on LRDD: 14.4}
