"""Years of use: prints the names of the files that became garbage."""
import io
import os

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage as storage
from PIL import Image

from shop.models import Product, Video


def image():
    data = io.BytesIO()
    Image.new("RGB", (8, 8)).save(data, "PNG")
    return ContentFile(data.getvalue())


def add_product(n):
    """Returns the product and all its files."""
    product = Product(name=f"Photos of manual {n}")
    product.photo.save(f"photo {n}.png", image(), save=False)
    product.manual.save("manual.pdf", ContentFile(b"pdf"), save=False)
    stem = os.path.splitext(product.photo.name)[0]
    thumbnail = storage.save(f"CACHE/images/{stem}/{n:032x}.png", image())
    banner = storage.save(f"banners/Bannière {n}.png", image())
    small, large = (storage.save(f"inline/{n}@{scale}x.png", image()) for scale in (1, 2))
    sheet = storage.save(f"sheets/{n}.csv", ContentFile(b"csv"))

    product.banner_url = f"https://cdn.example{storage.url(banner)}?v={n}"
    product.description = (
        f'<p>Model {n} &amp; more, see <a href="/manuals/">manuals</a>.</p>'
        f'<img src="{storage.url(small)}" srcset="{storage.url(large)} 2x">'
    )
    product.extra = {"status": "draft", "size": 1200, "downloads": [{"label": "Data", "path": sheet}]}
    product.save()
    return product, [product.photo.name, product.manual.name, thumbnail, banner, small, large, sheet]


def add_video(n):
    video = Video.objects.create(title=f"Video {n}")
    parts = ("index.m3u8", "720/0.ts", "720/1.ts")
    return video, [storage.save(f"videos/{video.id}/{part}", ContentFile(b"ts")) for part in parts]


def run():
    for n in range(30):
        for row, files in (add_product(n), add_video(n)):
            if n % 7 == 0:
                row.delete()
                print("\n".join(files))
    print(storage.save("manuals/failed upload.pdf", ContentFile(b"pdf")))
